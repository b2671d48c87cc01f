// Package examples holds specs to run and to copy. Its only code is their tests, which run each spec on small files
// that they generate.
package examples
