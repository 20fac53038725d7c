// Package protocol is the protocol between a tool and a game's console: packets, the
// messages in them, and the results of the built-in commands. README.md specifies it.
package protocol

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Version is the version of the protocol.
const Version = 1

// A Kind is the first byte of a packet.
type Kind byte

// The kinds. Data goes both ways.
const (
	KindHello   Kind = 'H'
	KindCommand Kind = 'C'
	KindCancel  Kind = 'X'
	KindData    Kind = 'D'

	KindSucceeded Kind = 'S'
	KindFailed    Kind = 'F'
	KindNeedsData Kind = 'N'
	KindHasData   Kind = 'T'
	KindEvent     Kind = 'E'
	KindWorking   Kind = 'W'
)

// Sizes of packets' bodies.
const (
	DataSize   = 64 << 10 // of every data packet but a payload's last
	MaxHello   = 1 << 10
	MaxCommand = 64 << 10
	MaxAnswer  = 16 << 20
)

// HeaderSize is the kind and the body's length.
const HeaderSize = 5

// Limits are the kinds of packet that may come next, each with its largest body.
type Limits map[Kind]int

// What each side accepts.
var (
	BeforeHello = Limits{KindHello: MaxHello}
	FromTool    = Limits{KindCommand: MaxCommand, KindCancel: 0, KindData: DataSize}
	FromGame    = Limits{
		KindSucceeded: MaxAnswer, KindFailed: MaxAnswer, KindEvent: MaxAnswer,
		KindNeedsData: MaxHello, KindHasData: MaxHello, KindData: DataSize, KindWorking: 0,
	}
)

// A Reader reads packets.
type Reader struct {
	r      io.Reader
	header [HeaderSize]byte
	body   []byte
}

// NewReader returns a reader that takes from r no more than the packets that it returns.
func NewReader(r io.Reader) *Reader { return &Reader{r: r} }

// Next returns a packet, whose body is valid until the next call. It judges the header
// before it makes room for the body, and refuses a packet with an [*Error]. The error is
// [io.EOF] only between packets.
func (r *Reader) Next(limits Limits) (Kind, []byte, error) {
	if _, err := io.ReadFull(r.r, r.header[:]); err != nil {
		return 0, nil, err
	}
	kind, size := Kind(r.header[0]), binary.BigEndian.Uint32(r.header[1:])
	limit, ok := limits[kind]
	if !ok {
		return 0, nil, Errorf(Malformed, "a packet of kind %q cannot come here: want version %d of Satchel's console protocol", byte(kind), Version)
	}
	if int64(size) > int64(limit) {
		return 0, nil, Errorf(Oversized, "a packet of kind %q has %d bytes, and the limit is %d", byte(kind), size, limit)
	}
	r.body = slices.Grow(r.body[:0], int(size))[:size]
	if _, err := io.ReadFull(r.r, r.body); errors.Is(err, io.EOF) {
		return 0, nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, nil, err
	}
	return kind, r.body, nil
}

// Packet returns the bytes of a packet.
func Packet(kind Kind, body []byte) []byte {
	return seal(kind, append(make([]byte, HeaderSize, HeaderSize+len(body)), body...))
}

func seal(kind Kind, packet []byte) []byte {
	packet[0] = byte(kind)
	binary.BigEndian.PutUint32(packet[1:], uint32(len(packet)-HeaderSize))
	return packet
}

// A Message is the body of a packet whose form the protocol fixes.
type Message interface{ kind() Kind }

// Encode returns the packet of a message.
func Encode(m Message) []byte {
	body, err := json.Marshal(m)
	if err != nil {
		panic(err) // messages hold only strings and integers
	}
	return Packet(m.kind(), body)
}

// Decode reads a packet's body into a pointer to a message.
func Decode(body []byte, m Message) error {
	if err := json.Unmarshal(body, m); err != nil {
		return Errorf(Malformed, "a packet of kind %q has a bad body: %v", byte(m.kind()), err)
	}
	return nil
}

// SendPayload reads total bytes from r, and hands them to send as data packets that
// share one buffer.
func SendPayload(r io.Reader, total int64, send func(packet []byte) error) error {
	buffer := make([]byte, HeaderSize+min(total, DataSize))
	for left := total; left > 0; left -= DataSize {
		packet := buffer[:HeaderSize+min(left, DataSize)]
		if n, err := io.ReadFull(r, packet[HeaderSize:]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("the data ended after %d of its %d bytes", total-left+int64(n), total)
		} else if err != nil {
			return err
		}
		if err := send(seal(KindData, packet)); err != nil {
			return err
		}
	}
	return nil
}

// CheckData refuses a data packet that is not the next one of a payload with that many bytes left.
func CheckData(body []byte, left int64) error {
	if left <= 0 {
		return Errorf(Malformed, "a data packet came, and none was due")
	}
	if want := min(left, DataSize); int64(len(body)) != want {
		return Errorf(Malformed, "a data packet has %d bytes: want %d", len(body), want)
	}
	return nil
}
