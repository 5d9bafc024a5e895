// Pictures of where a tile's elements are: in registers, and in LDS.

#include "Svg.h"

#include "ck/Dialect/CK.h"
#include "ck/Pictures/Pictures.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace ck;
using llvm::Expected;
using llvm::formatv;

namespace {

/// Keeps the first error.
class Parser {
public:
  Parser() { context.loadDialect<CKDialect>(); }

  template <typename Attr>
  Expected<Attr> attribute(StringRef text) {
    if (auto parsed =
            dyn_cast_or_null<Attr>(isShallow(text) ? parseAttribute(text, &context) : nullptr))
      return parsed;
    return refuse("#ck." + Attr::getMnemonic() + "<...>");
  }

  Expected<ShapedType> tile(StringRef text) {
    auto type = cast_or_null<ShapedType>(
        isShallow(text) ? parseType(("tensor<" + text + ">").str(), &context) : nullptr);
    if (type && type.hasStaticShape() && isStorable(type.getElementType()))
      return type;
    return refuse("a tile such as 32x64xf16");
  }

private:
  /// MLIR's parser recurses at each bracket.
  static bool isShallow(StringRef text) {
    return llvm::count_if(text, [](char c) { return StringRef("([{<").contains(c); }) < 32;
  }

  llvm::Error refuse(const Twine &expected) const {
    return llvm::createStringError("expected " + expected + (cause.empty() ? "" : ": ") + cause);
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  std::string cause;
  ScopedDiagnosticHandler handler{&context, [this](Diagnostic &diagnostic) {
                                    if (cause.empty())
                                      cause = diagnostic.str();
                                  }};
};

llvm::Error checkSize(ArrayRef<int64_t> shape) {
  uint64_t elements = 1;
  for (int64_t size : shape)
    elements = llvm::SaturatingMultiply<uint64_t>(elements, size);
  if (elements == 0 || elements > mostBoxes)
    return llvm::createStringError(formatv("a picture holds from 1 to {0} elements", mostBoxes));
  return llvm::Error::success();
}

std::string printPoint(ArrayRef<int64_t> point) {
  return formatv("{0:$[,]}", llvm::make_range(point.begin(), point.end()));
}

Point extentsOf(const Distribution &distribution) {
  Point shape;
  for (int dim = 0; dim < std::max(distribution.minimumRank(), 1); ++dim)
    shape.push_back(distribution.extent(dim));
  return shape;
}

/// The last dimension runs across and the one before it down. The others count such planes.
void draw(Svg &svg, const Distribution &distribution) {
  constexpr double width = 40, height = 26;
  Point shape = extentsOf(distribution);
  int64_t elements = llvm::product_of(shape), columns = shape.back();
  int64_t rows = shape.size() > 1 ? shape.end()[-2] : 1;
  SmallVector<int64_t> strides = computeSuffixProduct(shape);
  for (int64_t index = 0; index < elements; ++index) {
    SmallVector<int64_t> point = delinearize(index, strides);
    int64_t row = index / columns % rows, column = index % columns;
    if (row == 0 && column == 0 && shape.size() > 2)
      svg.caption("[" + printPoint(ArrayRef(point).drop_back(2)) + ",:,:]");
    Svg::Area area{width * (column + 1), height * (row + 1), width, height};
    if (row == 0)
      svg.label({area.x, 0, width, height}, Twine(column));
    if (column == 0 && shape.size() > 1)
      svg.label({0, area.y, width, height}, Twine(row));
    int64_t wave = distribution.locate<int64_t>(Holder::Wave, point);
    int64_t lane = distribution.locate<int64_t>(Holder::Lane, point);
    int64_t reg = distribution.locate<int64_t>(Holder::Register, point);
    // With several waves the colour tells them apart, and the shade their neighbouring lanes.
    bool hasWaves = distribution.count(Holder::Wave) > 1;
    svg.box(area, {hasWaves ? wave : lane, hasWaves && llvm::popcount<uint64_t>(lane) % 2 == 1},
            {formatv("L{0}", lane),
             hasWaves ? formatv("w{0}r{1}", wave, reg).str() : "r" + llvm::itostr(reg)},
            formatv("[{0}]: wave {1}, lane {2}, register {3}", printPoint(point), wave, lane, reg));
  }
}

std::string describe(const Distribution &distribution) {
  int64_t copies = 1;
  for (Holder holder : allHolders)
    for (const Digit &digit : distribution.digits(holder))
      copies *= digit.dim == Digit::replicated ? digit.size : 1;
  return formatv("{0} x {1} x {2} waves (w), lanes (L) and registers (r){3}",
                 distribution.count(Holder::Wave), distribution.count(Holder::Lane),
                 distribution.count(Holder::Register),
                 copies > 1 ? "; the first of " + llvm::itostr(copies) + " copies" : "");
}

} // namespace

Expected<std::string> ck::drawDistribution(StringRef attribute) {
  Parser parser;
  auto parsed = parser.attribute<DistributionAttr>(attribute.trim());
  if (!parsed)
    return parsed.takeError();
  Distribution distribution = parsed->getValue();
  if (llvm::Error error = checkSize(extentsOf(distribution)))
    return error;
  Svg svg;
  svg.caption(formatv("{0}", *parsed));
  svg.caption(describe(distribution));
  draw(svg, distribution);
  return svg.str();
}

Expected<std::string> ck::drawInstruction(StringRef name, StringRef chipName) {
  Expected<const Chip &> chip = findChip(chipName);
  if (!chip)
    return chip.takeError();
  const MatrixInstruction *instruction = findInstruction(*chip, name);
  if (!instruction)
    return llvm::createStringError(formatv("{0} has no instruction '{1}'; for f16 it prefers {2}",
                                           chip->name, name,
                                           instructionsFor(*chip, Number::F16).front()->name));
  Svg svg;
  for (const auto &[role, distribution] :
       {std::pair("lhs[m, k]", instruction->lhs()), std::pair("rhs[n, k]", instruction->rhs()),
        std::pair("result[m, n]", instruction->result())}) {
    svg.caption(name + " " + role + ": " + describe(distribution));
    draw(svg, distribution);
  }
  return svg.str();
}

Expected<std::string> ck::drawSharedLayout(StringRef attribute, StringRef tile,
                                           StringRef chipName) {
  Expected<const Chip &> chip = findChip(chipName);
  if (!chip)
    return chip.takeError();
  Parser parser;
  auto parsed = parser.attribute<SharedLayoutAttr>(attribute.trim());
  if (!parsed)
    return parsed.takeError();
  Expected<ShapedType> type = parser.tile(tile);
  if (!type)
    return type.takeError();
  SharedLayout layout = parsed->getValue();
  ArrayRef<int64_t> shape = type->getShape();
  if (llvm::Error error = checkSize(shape))
    return error;
  if (llvm::Error error = layout.verify(shape))
    return error;

  constexpr double bankWidth = 36, height = 20;
  constexpr int64_t bankBits = 32, widestAccess = 128;
  int64_t bits = llvm::PowerOf2Ceil(type->getElementTypeBitWidth());
  bits = type->getElementType().isInteger(1) ? 8 : bits;
  int64_t run = std::gcd(layout.contiguity(), widestAccess / bits);
  int64_t lineBits = chip->lds.banks * bankBits;
  Svg svg;
  svg.caption(formatv("{0} of {1}", *parsed, tile));
  svg.caption(formatv("The {0} banks of {1} run across. A box holds {2} along d{3}, from the "
                      "element that it names; equal columns have one colour.",
                      chip->lds.banks, chip->name, run, layout.innerDim));
  for (int bank = 0; bank < chip->lds.banks; ++bank)
    svg.label({bankWidth * (bank + 1), 0, bankWidth, height}, Twine(bank));
  for (int64_t offset = 0; offset < type->getNumElements(); offset += run) {
    auto point = llvm::map_to_vector(layout.pointAt(offset, shape),
                                     [](const Index &index) { return index.constant(); });
    int64_t line = offset * bits / lineBits, within = offset * bits % lineBits;
    if (within == 0)
      svg.label({0, height * (line + 1), bankWidth, height}, Twine(offset * bits / 8));
    svg.box({bankWidth * (1 + static_cast<double>(within) / bankBits), height * (line + 1),
             bankWidth * run * bits / bankBits, height},
            {point[layout.innerDim] / run}, printPoint(point),
            formatv("[{0}]: byte {1}, bank {2}", printPoint(point), offset * bits / 8,
                    within / bankBits));
  }
  return svg.str();
}
