// Package webdb is the storage under the browser's cache: tables of small rows,
// mirrored in memory, and checksummed pieces of content, all in one IndexedDB
// database that several tabs may have open. It is empty on other platforms.
//
// The database has two object stores. "pieces" holds content. "journal" holds one
// entry per commit, with the rows that it changed; IndexedDB numbers the entries,
// which puts the changes of all tabs in one order. A tab replays the entries that
// it has not seen: at Open, after its own commits, and when another tab announces
// one. So reading a row costs no transaction, and a thousand rows cost one write.
//
// Changes wait in memory, where reads see them, and a commit takes them all in
// one transaction. A piece is therefore never stored before the row that names it.
package webdb
