// The order of a loop whose products feed each other through vector arithmetic.

#ifndef CK_CONVERSION_CKTOLANES_CHAINORDER_H
#define CK_CONVERSION_CKTOLANES_CHAINORDER_H

#include "ck/Dialect/Attention.h"
#include "ck/Schedule/KernelSetup.h"

namespace ck {

void orderChain(mlir::scf::ForOp loop, const KernelSetup &setup);

} // namespace ck

#endif // CK_CONVERSION_CKTOLANES_CHAINORDER_H
