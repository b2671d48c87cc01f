// Package examples holds specs to run and to copy. Its only code is their tests, which run each one on small files that
// they make themselves.
package examples
