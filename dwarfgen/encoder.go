package dwarfgen

type encoder struct{}
