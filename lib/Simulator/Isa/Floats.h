// The float formats narrower than f32. Each of their values is exactly an f32.

#ifndef CK_LIB_SIMULATOR_ISA_FLOATS_H
#define CK_LIB_SIMULATOR_ISA_FLOATS_H

#include "Syntax.h"

/// Compiles a function once more for each wider vector unit, to be chosen at load time.
#if defined(__x86_64__) && defined(__ELF__)
#define CK_VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define CK_VECTORIZED
#endif

namespace ck::sim {

enum class Format : uint8_t { F16, BF16, E4M3, E5M2, E4M3FNUZ, E5M2FNUZ, E2M3, E3M2, E2M1 };

/// The mnemonics say fp8 and bf8 for both flavours, so the chip decides.
Format formatOf(Type type, const Chip &chip);
unsigned bitsOf(Format format);

/// Rounds to nearest even. With `saturate`, a finite value too large for the format becomes its
/// largest, rather than infinity or NaN.
uint32_t encodeFloat(Format format, float value, bool saturate = false);
float decodeFloat(Format format, uint32_t bits);
/// An E8M0 scale: a biased exponent, or 255 for NaN.
inline double decodeScale(uint8_t bits) {
  return llvm::bit_cast<double>(bits == 0xff ? ~uint64_t{0} : uint64_t{bits + 1023U - 127U} << 52);
}

/// Converts the field at bit `shift` of each lane to f32 bits. The rows may be the same.
void decodeRow(Format format, const Row &from, unsigned shift, Row &to);
void encodeRow(Format format, Row &row, bool saturate);

/// Narrows so that a second rounding, to a format of at most 22 bits, is as good as the only one.
float roundToOdd(double value);

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_ISA_FLOATS_H
