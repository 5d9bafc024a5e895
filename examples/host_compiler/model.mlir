// A loop around a linear layer, and a scalar result. Only the layer is ours to compile.

!state = tensor<96x128xf16>

func.func @main(%first: !state, %weights: tensor<128x128xf16>, %steps: index) -> f16 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zeros = arith.constant dense<0.0> : !state
  %last = scf.for %step = %c0 to %steps step %c1 iter_args(%x = %first) -> !state {
    %product = linalg.matmul ins(%x, %weights : !state, tensor<128x128xf16>)
        outs(%zeros : !state) -> !state
    %next = arith.maximumf %product, %zeros : !state
    scf.yield %next : !state
  }
  %corner = tensor.extract %last[%c0, %c0] : !state
  return %corner : f16
}
