package protocol

import "fmt"

// A Hello is a tool's first packet.
type Hello struct {
	Version int    `json:"version"`
	Token   string `json:"token,omitempty"`
}

// A Welcome is the result of a [Hello].
type Welcome struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	PID     int    `json:"pid"`
}

// A Command asks the game to do something.
type Command struct {
	Name string   `json:"name"`
	Args []string `json:"args,omitempty"`

	// Total, if not nil, is the size of the payload that the tool has to offer.
	Total *int64 `json:"total,omitempty"`

	// PatienceMS is how long to wait for the game to call Update. Zero means 5 seconds.
	PatienceMS int32 `json:"patienceMs,omitempty"`
}

// NeedsData asks for the payload that a command offered.
type NeedsData struct {
	Total int64 `json:"total"`
}

// HasData announces the game's payload.
type HasData struct {
	Total int64 `json:"total"`
}

// A Code is the kind of a failure.
type Code string

// A command failed, and the connection goes on.
const (
	Failed         Code = "failed"
	UnknownCommand Code = "unknown-command"
	Usage          Code = "usage"
	NotUpdating    Code = "not-updating"
	Cancelled      Code = "cancelled"
	Panicked       Code = "panicked"
	Limit          Code = "limit"
)

// The game closes the connection.
const (
	Malformed    Code = "malformed"
	Oversized    Code = "oversized"
	Stalled      Code = "stalled"
	Unauthorized Code = "unauthorized"
	WrongVersion Code = "version"
	Busy         Code = "busy"
)

// Fatal reports whether the connection ends with the failure.
func (c Code) Fatal() bool {
	switch c {
	case Malformed, Oversized, Stalled, Unauthorized, WrongVersion, Busy:
		return true
	}
	return false
}

// An Error is the body of a packet of [KindFailed].
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Errorf returns an error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

func (Hello) kind() Kind     { return KindHello }
func (Welcome) kind() Kind   { return KindSucceeded }
func (Command) kind() Kind   { return KindCommand }
func (NeedsData) kind() Kind { return KindNeedsData }
func (HasData) kind() Kind   { return KindHasData }
func (*Error) kind() Kind    { return KindFailed }
