package target_test

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/target"
)

func ExampleAddressMask() {
	mask := target.AddressMask(0x00ffffffffffffff)
	tagged, _ := mask.Pack(3, 0x100) // byte 0x100 of AMD's LDS
	id, address := mask.Unpack(tagged)
	fmt.Printf("%#x is %#x in space %d\n", tagged, address, id)
	// Output: 0x300000000000100 is 0x100 in space 3
}

func TestAddressVectors(t *testing.T) {
	for _, v := range []struct {
		mask                target.AddressMask
		id, address, tagged uint64
		err                 error
	}{
		{0x00ffffffffffffff, 0, 0x7f1234561000, 0x00007f1234561000, nil},
		{0x00ffffffffffffff, 3, 0x100, 0x0300000000000100, nil},
		{0x00ffffffffffffff, 1, 0x2000000000010, 0x0102000000000010, nil},
		{0x01ffffffffffffff, 5, 0x10, 0x0a00000000000010, nil},
		{0x01ffffffffffffff, 6, 0xffffffff, 0x0c000000ffffffff, nil},
		{0x01ffffffffffffff, 1, 0xffffffffff600000, 0x03ffffffff600000, nil},
		{0x01ffffffffffffff, 0, 0xffffffffff600000, 0x01ffffffff600000, nil},
		{0x1fffffffffffffff, 6, 0x40, 0xc000000000000040, nil},
		{0x1fffffffffffffff, 7, 0x40, 0, target.ErrSpaceID},
		{0x3fffffffffffffff, 3, 0x100, 0, target.ErrSpaceID},
		{0x00037fffffffffff, 5, 0x24, 0x0008800000000024, nil},
		{0x01ffffffffffffff, 3, 0x200000000000000, 0, target.ErrAddressBits},
		{0x00ffffffffffffff, 256, 0, 0, target.ErrSpaceID},
	} {
		tagged, err := v.mask.Pack(v.id, v.address)
		require.ErrorIs(t, err, v.err, "%x", v)
		if err == nil {
			id, address := v.mask.Unpack(v.tagged)
			assert.Equal(t, []uint64{v.tagged, v.id, v.address}, []uint64{tagged, id, address}, "%x", v)
		}
	}
	id, address := target.AddressMask(0x01ffffffffffffff).Unpack(0xffffffffff600000)
	assert.Equal(t, []uint64{0, 0xffffffffff600000}, []uint64{id, address})
}

func TestAddressesRoundTripUnderRandomMasks(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for range 20000 {
		used := (random.Uint64()|random.Uint64())>>(1+random.IntN(63)) | 1
		address := random.Uint64() & used
		if bits.Len64(address) == bits.Len64(used) {
			_, err := target.AddressMask(used).Pack(0, address)
			require.ErrorIs(t, err, target.ErrAddressBits, "it would come back sign-extended")
			address |= ^used
		}
		id := random.Uint64N(1<<bits.OnesCount64(^used) - 1)
		tagged, err := target.AddressMask(used).Pack(id, address)
		require.NoError(t, err)
		gotID, gotAddress := target.AddressMask(used).Unpack(tagged)
		require.Equal(t, [2]uint64{id, address}, [2]uint64{gotID, gotAddress}, "mask %#x", used)
	}
}
