// Package policy tests the rules that hold for the repository as a whole: who may
// import what, that the public API is as recorded, that stored data opens, and
// that the docs compile.
package policy
