// The float formats narrower than f32. Each of their values is exactly an f32.

#ifndef CK_LIB_SIMULATOR_ISA_FLOATS_H
#define CK_LIB_SIMULATOR_ISA_FLOATS_H

#include "Syntax.h"

namespace ck::sim {

enum class Format : uint8_t { F16, BF16, E4M3, E5M2, E4M3FNUZ, E5M2FNUZ, E2M3, E3M2, E2M1 };

/// The mnemonics say fp8 and bf8 for both flavours, so the chip decides.
Format formatOf(Type type, const Chip &chip);
inline unsigned bitsOf(Format format) {
  return format <= Format::BF16 ? 16 : format < Format::E2M3 ? 8 : format < Format::E2M1 ? 6 : 4;
}

/// Rounds to nearest even. With `saturate`, a finite value too large for the format becomes its
/// largest, rather than infinity or NaN.
uint32_t encodeFloat(Format format, float value, bool saturate = false);
float decodeFloat(Format format, uint32_t bits);
/// An E8M0 scale: a biased exponent, or 255 for NaN.
inline double decodeScale(uint8_t bits) {
  return llvm::bit_cast<double>(bits == 0xff ? ~uint64_t{0} : uint64_t{bits + 1023U - 127U} << 52);
}

/// Converts each lane's first `count` elements to f32 bits, a row each. The rows must not overlap.
void decodeRows(Format format, const Row *from, unsigned count, unsigned lanes, Row *to);
void encodeRow(Format format, Row &row, bool saturate);

/// Narrows so that a second rounding, to a format of at most 22 bits, is as good as the only one.
float roundToOdd(double value);

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_ISA_FLOATS_H
