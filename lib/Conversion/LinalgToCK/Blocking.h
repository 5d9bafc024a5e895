// Arranges the loops of a product so that its tiles move in whole vectors and cache lines, and so
// that the lanes have little arithmetic to do from one step of k to the next.

#ifndef CK_CONVERSION_LINALGTOCK_BLOCKING_H
#define CK_CONVERSION_LINALGTOCK_BLOCKING_H

#include "LoopNest.h"

namespace ck {

/// The factors have elements of `bytes`.
void blockProduct(LoopNest &nest, int64_t bytes);

} // namespace ck

#endif // CK_CONVERSION_LINALGTOCK_BLOCKING_H
