#include "AccessPlan.h"

using namespace mlir;
using namespace ck;

TileAddressing::TileAddressing(Lane &lane, Value view, ValueRange origin, ArrayRef<int64_t> shape,
                               ArrayRef<int64_t> interior, ArrayRef<int64_t> unpadded)
    : lane(lane), view(lane.scalars.analysis.viewOf(view)),
      origin(lane.scalars.analysis.of(origin)), shape(shape), interior(interior),
      unpadded(unpadded), leading(origin.size() - shape.size()) {
  for (int dim = static_cast<int>(leading); dim < static_cast<int>(origin.size()); ++dim)
    tested.push_back(!llvm::is_contained(interior, dim) &&
                     (!llvm::is_contained(unpadded, dim) ||
                      this->view.dependsOn(dim, lane.scalars.analysis.context)));
}

std::optional<VectorAccess> TileAddressing::vectorAt(const Coordinates &point, int dim,
                                                     int64_t width, bool allowRagged) const {
  auto resolve = [&](const Index &element) {
    Coordinates local(leading);
    local.append(point);
    local[leading + dim] += element;
    Address address = view.resolve(origin, local);
    for (size_t i = leading; i < local.size(); ++i) {
      address.require({local[i], shape[i - leading]});
      // An edge that only falls between tiles is the same for every lane.
      int64_t side = shape[i - leading];
      bool isBetween = origin[i].multiple() % side == 0 && view.shape[i].multiple() % side == 0;
      if (tested[i - leading])
        address.require({isBetween ? origin[i] : origin[i] + local[i], view.shape[i]});
    }
    return address;
  };
  VectorAccess access{.address = resolve(0)};
  if (width == 1)
    return access;

  Index element = lane.scalars.element(width);
  Address any = resolve(element);
  if (any.offset.termsWith(probed) != element)
    return std::nullopt;
  for (const Bound &bound : any.bounds) {
    if (!bound.value.has(probed) || bound.decide() == false)
      continue;
    Bound first{bound.value - element, bound.size};
    if (first.value.has(probed) || first.value.multiple() % width != 0)
      return std::nullopt;
    if (bound.size.multiple() % width == 0)
      continue;
    if (!allowRagged || access.ragged)
      return std::nullopt;
    access.ragged = first;
    access.needsPadding =
        !llvm::is_contained(unpadded, leading + dim) ||
        first != Bound{origin[leading + dim] + point[dim], view.shape[leading + dim]};
  }
  return access;
}

SmallVector<VectorAccess, 0> TileAddressing::cover(const Distribution &distribution, int64_t limit,
                                                   bool allowRagged) const {
  int rank = static_cast<int>(shape.size());
  Coordinates start = lane.offsets(distribution, rank);
  for (int64_t width = limit;; width /= 2)
    for (int dim = rank - 1; dim >= 0; --dim) {
      if (distribution.run(dim) % width != 0)
        continue;
      SmallVector<VectorAccess, 0> accesses;
      for (Point &registers : distribution.vectors(dim, width, rank)) {
        Coordinates point = start;
        for (auto [sum, part] :
             llvm::zip(point, distribution.offsets(Holder::Register, registers[0], rank)))
          sum += part;
        std::optional<VectorAccess> access =
            vectorAt(point, dim, width, allowRagged && width * 4 >= limit);
        if (!access) {
          accesses.clear();
          break;
        }
        access->registers = std::move(registers);
        accesses.push_back(std::move(*access));
      }
      if (!accesses.empty())
        return accesses;
    }
}

int64_t TileAddressing::slack() const {
  int64_t slack = 0;
  if (llvm::any_of(view.transforms,
                   [](const Transform &t) { return std::holds_alternative<Pad>(t); }))
    return slack;
  for (int64_t dim : interior)
    if (std::optional<Index> stride =
            view.stride(static_cast<int>(dim), lane.scalars.analysis.context))
      // Sizes are not zero where an element exists, and the launch plan demands it of strides.
      slack = std::max(slack, stride->range().min < 0 ? 0 : stride->evaluate([&](const Atom &atom) {
        const Unknown *meaning = lane.scalars.analysis.meaningOf(&atom);
        return meaning && meaning->kind != Unknown::Kind::Value ? 1 : atom.range.min;
      }));
  return slack;
}

void ck::dropCopies(Lane &lane, const Distribution &distribution,
                    MutableArrayRef<VectorAccess> accesses) {
  for (const auto &[holder, number] :
       {std::pair(Holder::Wave, lane.scalars.wave), {Holder::Lane, lane.scalars.lane}}) {
    int64_t weight = distribution.count(holder);
    for (const Digit &digit : distribution.digits(holder)) {
      weight /= digit.size;
      if (digit.dim == Digit::replicated)
        for (VectorAccess &access : accesses)
          access.address.require({number / weight % digit.size, 1});
    }
  }
}
