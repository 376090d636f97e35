package main
func compareSizes(*session) error { return nil }
