package webtest

// A command is what the native side asks of the game in the page.
type command struct {
	Do      string
	Index   string // for "open"
	Key     string // for "unlock"
	Concept string
	Offset  int64 // for "read"
}

// A reply is the game's answer.
type reply struct {
	Err     string
	Is      []string // the names of the typed errors that Err matches
	Text    string
	Number  float64
	Warning string // what the loader has logged so far
}
