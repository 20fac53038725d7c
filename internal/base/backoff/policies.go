package backoff

import "time"

// The policies for the network. Only a handle that the host refuses, and the watch of a development
// server, have paces of their own.
var (
	// Attempt spaces out the attempts of one download, and the requests to a busy host. It stays
	// short, because a player may have to sit out each wait.
	Attempt = Policy{First: 100 * time.Millisecond, Max: 2 * time.Second}

	// Reconnect is for what has failed and is still needed, or found no network. Asking a network that
	// is down costs nobody anything, and its return should be noticed within half a minute.
	Reconnect = Policy{First: 1500 * time.Millisecond, Max: 24 * time.Second}

	// Refused is for what the host has answered with an error, while the game can do without it. A
	// host in trouble should not hear from each player more than about once an hour.
	Refused = Policy{First: 90 * time.Second, Max: 90 * time.Minute}
)
