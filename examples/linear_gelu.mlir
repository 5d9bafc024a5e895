// A batch of any size through a linear layer, a bias and GELU, and back to bf16. It all becomes one
// kernel:
//
//   ck-run examples/linear_gelu.mlir --target gfx942 --shape 100x256 --verify --explain

#element = affine_map<(m, n) -> (m, n)>
#column = affine_map<(m, n) -> (n)>

func.func @main(%x: tensor<?x256xbf16>, %weights: tensor<384x256xbf16>, %bias: tensor<384xf32>)
    -> tensor<?x384xbf16> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %half = arith.constant 0.5 : f32
  %rootHalf = arith.constant 0.70710678 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x256xbf16>

  %flipped = tensor.empty() : tensor<256x384xbf16>
  %transposed = linalg.transpose ins(%weights : tensor<384x256xbf16>)
      outs(%flipped : tensor<256x384xbf16>) permutation = [1, 0]

  %sums = tensor.empty(%rows) : tensor<?x384xf32>
  %start = linalg.fill ins(%zero : f32) outs(%sums : tensor<?x384xf32>) -> tensor<?x384xf32>
  %product = linalg.matmul ins(%x, %transposed : tensor<?x256xbf16>, tensor<256x384xbf16>)
      outs(%start : tensor<?x384xf32>) -> tensor<?x384xf32>

  %empty = tensor.empty(%rows) : tensor<?x384xbf16>
  %result = linalg.generic {indexing_maps = [#element, #column, #element],
                            iterator_types = ["parallel", "parallel"]}
      ins(%product, %bias : tensor<?x384xf32>, tensor<384xf32>) outs(%empty : tensor<?x384xbf16>) {
  ^bb0(%sum: f32, %b: f32, %out: bf16):
    %y = arith.addf %sum, %b : f32
    %scaled = arith.mulf %y, %rootHalf : f32
    %erf = math.erf %scaled : f32
    %gate = math.fma %erf, %half, %half : f32
    %gelu = arith.mulf %y, %gate : f32
    %rounded = arith.truncf %gelu : f32 to bf16
    linalg.yield %rounded : bf16
  } -> tensor<?x384xbf16>
  return %result : tensor<?x384xbf16>
}
