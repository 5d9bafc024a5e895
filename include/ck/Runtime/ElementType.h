// The types that arrays hold, and their values on the host.

#ifndef CK_RUNTIME_ELEMENTTYPE_H
#define CK_RUNTIME_ELEMENTTYPE_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace llvm {
struct fltSemantics;
} // namespace llvm

namespace ck {

struct ElementType {
  /// `Opaque` is bytes of unknown meaning, which is how NumPy saves the types that it lacks.
  enum class Kind : uint8_t { Float, Signless, Unsigned, Opaque };

  Kind kind = Kind::Opaque;
  unsigned bits = 8;
  const llvm::fltSemantics *semantics = nullptr;

  /// As MLIR spells it: "bf16", "f8E4M3FN", "i4", "ui8", "index".
  static llvm::Expected<ElementType> parse(llvm::StringRef name);
  static ElementType floating(const llvm::fltSemantics &semantics);

  std::string name() const;
  bool isFloat() const { return kind == Kind::Float; }
  /// On the host, every element has whole bytes to itself.
  unsigned hostBytes() const { return (bits + 7) / 8; }
  /// On the device, elements of 2, 4 and 6 bits are packed, the first in the lowest bits.
  unsigned deviceBits() const { return bits == 1 ? 8 : bits; }
  /// Half the distance from one to the next value; zero for integers.
  double roundingError() const;

  bool operator==(const ElementType &) const = default;
};

/// Converts between the bits of a float type and `double`, quickly enough for large arrays.
class FloatCodec {
public:
  explicit FloatCodec(ElementType type);

  double decode(uint64_t bits) const;
  /// Rounds to nearest even. A value beyond the type's range becomes infinity, else NaN, else
  /// the largest number, whichever the type has.
  uint64_t encode(double value) const;

private:
  uint64_t encodeSlowly(double value) const;

  ElementType type;
  /// Every value of a type of up to 16 bits.
  std::vector<float> values;
  double smallestNormal, largest;
  unsigned fractionBits;
  int bias;
  uint64_t zero;
};

} // namespace ck

#endif // CK_RUNTIME_ELEMENTTYPE_H
