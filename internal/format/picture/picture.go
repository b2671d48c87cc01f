// Package picture reads TIFF, PNG and JPEG images as tensors, and writes PNG.
package picture
