// A convolution, a pooling and a linear layer, on a batch of any size. IREE keeps the pooling.

!images = tensor<?x16x16x32xf16>
!sums = tensor<?x8x8x32xf16>

func.func @main(%x: !images, %filter: tensor<3x3x32x32xf16>, %weights: tensor<2048x64xf16>)
    -> tensor<?x64xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f16
  %batch = tensor.dim %x, %c0 : !images

  %padded = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %h: index, %w: index, %c: index):
    tensor.yield %zero : f16
  } : !images to tensor<?x18x18x32xf16>
  %large = tensor.empty(%batch) : !images
  %zeros = linalg.fill ins(%zero : f16) outs(%large : !images) -> !images
  %features = linalg.conv_2d_nhwc_hwcf
      ins(%padded, %filter : tensor<?x18x18x32xf16>, tensor<3x3x32x32xf16>)
      outs(%zeros : !images) -> !images

  %window = tensor.empty() : tensor<2x2xf16>
  %small = tensor.empty(%batch) : !sums
  %floor = linalg.fill ins(%zero : f16) outs(%small : !sums) -> !sums
  %pooled = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>}
      ins(%features, %window : !images, tensor<2x2xf16>) outs(%floor : !sums) -> !sums

  %flat = tensor.collapse_shape %pooled [[0], [1, 2, 3]] : !sums into tensor<?x2048xf16>
  %none = arith.constant 0.0 : f32
  %empty = tensor.empty(%batch) : tensor<?x64xf32>
  %start = linalg.fill ins(%none : f32) outs(%empty : tensor<?x64xf32>) -> tensor<?x64xf32>
  %scores = linalg.matmul ins(%flat, %weights : tensor<?x2048xf16>, tensor<2048x64xf16>)
      outs(%start : tensor<?x64xf32>) -> tensor<?x64xf32>
  return %scores : tensor<?x64xf32>
}
