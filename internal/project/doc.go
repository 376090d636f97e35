// Package project holds the tests of the project as a whole: its README, its
// links, its layers and its installation.
package project
