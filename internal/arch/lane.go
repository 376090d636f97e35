package arch

// laneClass is added to the class of a vector register of which one lane is meant.
// No register file has the sum, so code that does not ask for lanes refuses them.
// The position is then the byte's place among all lanes.
const laneClass Class = 32

const (
	laneBytes = 4
	maxLanes  = (maxPosition + 1) / laneBytes
)

// AtLane returns one lane of r, in which the value starts at the same byte as in r.
// Like [NewRegister], it turns what does not fit into a register that is refused.
func (r Register) AtLane(lane int) Register {
	r, _, _ = r.Lane()
	if r.Class() >= laneClass || lane < 0 || lane >= maxLanes || r.Byte(laneBytes) >= laneBytes {
		return NewRegister(r.Class(), maxNumber)
	}
	return NewRegister(r.Class()+laneClass, r.Number()).AtByte(laneBytes*lane + r.Byte(laneBytes))
}

// Lane undoes [Register.AtLane]. It returns any other register as it is.
func (r Register) Lane() (whole Register, lane int, isLane bool) {
	if r.Class() < laneClass || r.Class() >= 2*laneClass {
		return r, 0, false
	}
	at := r.Byte(1)
	return NewRegister(r.Class()-laneClass, r.Number()).AtByte(at % laneBytes), at / laneBytes, true
}
