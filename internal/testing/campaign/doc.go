// Package campaign has no code but its tests: seeded fault campaigns against the whole
// loader. They are quick by default, and long with -campaign=N. docs/testing.md
// says what each does.
package campaign
