package jsonin

// Within returns the place of the object under key in the object at place, for
// one that was read into a map and so has no [Place] field.
func (doc Document) Within(place Place, key string) Place {
	pos, _ := doc.member(int(place), key)
	return Place(pos)
}
