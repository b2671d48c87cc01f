package device

// HalfPartials is among a device's Features if it may add up the parts of a 16-bit product in 16 bits.
const HalfPartials = "16-bit partials"
