#include "ck/Dialect/Passes.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

void ck::eraseDeadOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && isOpTriviallyDead(op))
      op->erase();
  });
}
