#include "ck/Layout/Redistribution.h"

#include "llvm/ADT/STLExtras.h"

using namespace ck;

/// Each source of a register costs a permute. Past this many, a write and a read of LDS are faster.
static constexpr size_t mostSources = 2;

Redistribution ck::planRedistribution(const Distribution &from, const Distribution &to,
                                      llvm::ArrayRef<int64_t> shape) {
  using Route = Redistribution::Route;
  if (from.digits(Holder::Wave) != to.digits(Holder::Wave))
    return {};
  bool sameLanes = from.digits(Holder::Lane) == to.digits(Holder::Lane);
  Redistribution plan{sameLanes ? Route::Registers : Route::Lanes};

  // The waves agree, so what holds for the first holds for all.
  int rank = static_cast<int>(shape.size());
  for (int64_t reg = 0; reg < to.count(Holder::Register); ++reg) {
    Point &sources = plan.sources.emplace_back();
    for (int64_t lane = 0; lane < (sameLanes ? 1 : to.count(Holder::Lane)); ++lane) {
      Point point = to.position(0, lane, reg, rank);
      if (!llvm::equal(point, shape, std::less()))
        continue;
      int64_t source = from.locate<int64_t>(Holder::Register, point);
      if (!llvm::is_contained(sources, source))
        sources.push_back(source);
      if (sources.size() > mostSources)
        return {};
    }
  }
  return plan;
}
