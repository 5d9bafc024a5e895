#include "ck/Layout/Raked.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace ck;

static int64_t ceilDiv(int64_t a, int64_t b) { return llvm::divideCeilSigned(a, b); }

Distribution RakedPattern::distribute(llvm::ArrayRef<int64_t> shape) const {
  int rank = static_cast<int>(shape.size());
  int x = vectorDim, y = x == rank - 1 ? rank - 2 : rank - 1;
  int64_t columns = shape[x], rows = y < 0 ? 1 : shape[y];

  int64_t width = std::gcd(vectorWidth, columns);
  while (width % 2 == 0 && rows * columns < width * waves * lanes)
    width /= 2;
  int64_t vectors = columns / width;

  // Lanes that divide the row leave none idle, but a run of fewer than four coalesces badly.
  auto widest = std::min({lanes, rowLanes, static_cast<int64_t>(llvm::PowerOf2Ceil(vectors))});
  int64_t lanesX = std::gcd(vectors, widest);
  if (lanesX < 4)
    lanesX = widest;
  while (lanesX < lanes && lanes / lanesX >= 2 * rows)
    lanesX *= 2;
  int64_t lanesY = lanes / lanesX;

  int64_t passesX = ceilDiv(vectors, lanesX), passesY = ceilDiv(rows, lanesY);
  int64_t wavesX = passesY == 1 ? waves : std::gcd(waves, passesX), wavesY = waves / wavesX;
  int64_t repeatsX = ceilDiv(passesX, wavesX), repeatsY = ceilDiv(passesY, wavesY);

  Digit waveY{y, wavesY, 1}, laneY{y, lanesY, 1}, repeatY{y, repeatsY, 1};
  std::array<Digit *, 3> fastestFirst{&laneY, &waveY, &repeatY};
  if (rake == Rake::Thread)
    fastestFirst = {&repeatY, &laneY, &waveY};
  else if (rake == Rake::Warp)
    fastestFirst = {&laneY, &repeatY, &waveY};
  for (int i : {1, 2})
    fastestFirst[i]->stride = fastestFirst[i - 1]->stride * fastestFirst[i - 1]->size;

  Digits registers;
  for (int dim = 0; dim < rank; ++dim)
    if (dim != x && dim != y)
      registers.push_back({dim, shape[dim], 1});
  registers.append({repeatY, {x, repeatsX, width * lanesX * wavesX}, {x, width, 1}});
  return {{waveY, {x, wavesX, width * lanesX}}, {laneY, {x, lanesX, width}}, registers};
}
