// A file is a magic string, a version, a header's length, the header, and the elements. The header
// is a Python literal: {'descr': '<f2', 'fortran_order': False, 'shape': (3, 4), }

#include "ck/Runtime/Npy.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace ck;
using namespace llvm;

using Kind = ElementType::Kind;

static constexpr StringLiteral magic = "\x93NUMPY";

/// NumPy's code for `type` without its byte order, such as "f2"; empty if NumPy lacks the type.
static std::string typeCode(ElementType type) {
  std::string bytes = std::to_string(type.hostBytes());
  if (type.isFloat())
    return type.bits >= 16 && type.semantics != &APFloat::BFloat() ? "f" + bytes : "";
  if (type.bits < 8)
    return type.bits == 1 ? "b1" : "";
  if (type.kind == Kind::Opaque)
    return "V" + bytes;
  return (type.kind == Kind::Unsigned ? "u" : "i") + bytes;
}

static std::optional<ElementType> typeOfCode(StringRef code) {
  // The one type of ml_dtypes that is not saved as untyped bytes.
  if (code == "f1")
    return ElementType::floating(APFloat::Float8E5M2());
  SmallVector<ElementType> types{{Kind::Signless, 1},
                                 ElementType::floating(APFloat::IEEEhalf()),
                                 ElementType::floating(APFloat::IEEEsingle()),
                                 ElementType::floating(APFloat::IEEEdouble())};
  for (Kind kind : {Kind::Signless, Kind::Unsigned, Kind::Opaque})
    for (unsigned bits : {8, 16, 32, 64})
      types.push_back({kind, bits});
  auto *found = find_if(types, [&](ElementType type) { return typeCode(type) == code; });
  return found == types.end() ? std::nullopt : std::optional(*found);
}

/// The header's text from the value of `key` on; empty if it has no such key.
static StringRef valueOf(StringRef header, StringRef key) {
  StringRef rest = header.split(key).second.ltrim("'\" ");
  return rest.consume_front(":") ? rest.ltrim() : "";
}

static std::optional<Shape> parseShape(StringRef text) {
  if (!text.consume_front("(") || !text.contains(')'))
    return std::nullopt;
  SmallVector<StringRef> sizes;
  SplitString(text.split(')').first, sizes, ", L"); // Python 2 wrote "3L".
  Shape shape(sizes.size());
  for (auto [digits, size] : zip_equal(sizes, shape))
    if (digits.getAsInteger(10, size) || size < 0)
      return std::nullopt;
  return shape;
}

Expected<Array> ck::parseNpy(StringRef contents) {
  if (!contents.consume_front(magic))
    return createStringError(contents.starts_with("PK")
                                 ? "it is an .npz archive; save one array with numpy.save"
                                 : "it is not a .npy file");
  DataExtractor extractor(contents, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  DataExtractor::Cursor cursor(0);
  unsigned version = extractor.getU8(cursor);
  extractor.skip(cursor, 1);
  StringRef header = extractor.getBytes(cursor, extractor.getUnsigned(cursor, version > 1 ? 4 : 2));
  StringRef data = contents.substr(cursor.tell());
  if (errorToBool(cursor.takeError()))
    return createStringError("its header is cut short");
  if (version < 1 || version > 3)
    return createStringError(formatv("it has the unknown format version {0}", version));

  StringRef order = valueOf(header, "fortran_order"), descr = valueOf(header, "descr");
  std::optional<Shape> shape = parseShape(valueOf(header, "shape"));
  if (!shape || descr.empty() || !(order.starts_with("True") || order.starts_with("False")))
    return createStringError("its header is damaged");
  if (descr.starts_with("["))
    return createStringError("it holds records, not numbers");
  descr = descr.drop_front().split(descr.front()).first;
  std::optional<ElementType> type = typeOfCode(descr.ltrim("<>|="));
  if (!type)
    return createStringError("its element type '" + descr + "' is not supported");

  uint64_t elementBytes = type->hostBytes(), needed = elementBytes;
  for (int64_t size : *shape)
    needed = SaturatingMultiply<uint64_t>(needed, size);
  if (data.size() < needed)
    return createStringError(formatv("a {0} array of {1} takes {2} bytes, but it has only {3}",
                                     printShape(*shape), type->name(), needed, data.size()));
  Array array{*type, *shape, {data.bytes_begin(), data.bytes_begin() + needed}};
  if (order.starts_with("True")) {
    Shape strides = rowMajorStrides(Shape(shape->rbegin(), shape->rend()));
    std::ranges::reverse(strides);
    forEachElement(*shape, strides, [&](size_t index, size_t offset) {
      std::memcpy(&array.bytes[index * elementBytes], data.data() + offset * elementBytes,
                  elementBytes);
    });
  }
  if (descr.starts_with(">"))
    for (size_t i = 0; i < array.size(); ++i)
      array.setBits(i, byteswap(array.bitsAt(i)) >> (64 - 8 * elementBytes));
  return array;
}

Expected<Array> ck::readNpy(StringRef path) {
  auto file = MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    return createFileError(path, file.getError());
  Expected<Array> array = parseNpy((*file)->getBuffer());
  if (!array)
    return createFileError(path, array.takeError());
  return array;
}

Error ck::writeNpy(raw_ostream &out, Array array) {
  if (ElementType type = array.type; typeCode(type).empty()) {
    type =
        type.isFloat() ? ElementType::floating(APFloat::IEEEsingle()) : ElementType{type.kind, 8};
    if (Error error = convert(std::move(array), type).moveInto(array))
      return error;
  }
  std::string header =
      "{'descr': '<" + typeCode(array.type) + "', 'fortran_order': False, 'shape': (";
  for (int64_t size : array.shape)
    header += std::to_string(size) + ", ";
  header += "), }";
  // The elements start at a multiple of 64 bytes.
  size_t prefixBytes = magic.size() + 4;
  header.resize(alignTo(prefixBytes + header.size() + 1, 64) - prefixBytes, ' ');
  header.back() = '\n';

  out << magic << '\1' << '\0';
  support::endian::write<uint16_t>(out, header.size(), endianness::little);
  out << header << toStringRef(array.bytes);
  return Error::success();
}
