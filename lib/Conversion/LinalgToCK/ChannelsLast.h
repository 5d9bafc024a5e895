// An image that passes from one convolution or pooling to the next may lie in memory as it likes.
// With its channels last, a window reads whole vectors, whatever its stride and padding.

#ifndef CK_CONVERSION_LINALGTOCK_CHANNELSLAST_H
#define CK_CONVERSION_LINALGTOCK_CHANNELSLAST_H

#include "Grouping.h"

namespace ck {

/// The dimensions of `tensor`, outermost first, if its readers would gain from another order.
std::optional<llvm::SmallVector<int64_t>> channelsLastOrder(const DataFlow &flow,
                                                            mlir::Value tensor);

} // namespace ck

#endif // CK_CONVERSION_LINALGTOCK_CHANNELSLAST_H
