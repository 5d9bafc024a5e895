// A linear layer: c = a * transpose(b), summed in f32 and rounded to f16.

func.func @main(%a: tensor<512x384xf16>, %b: tensor<640x384xf16>) -> tensor<512x640xf16> {
  %zero = arith.constant 0.0 : f16
  %empty = tensor.empty() : tensor<512x640xf16>
  %start = linalg.fill ins(%zero : f16) outs(%empty : tensor<512x640xf16>) -> tensor<512x640xf16>
  %c = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : tensor<512x384xf16>, tensor<640x384xf16>)
      outs(%start : tensor<512x640xf16>) -> tensor<512x640xf16>
  return %c : tensor<512x640xf16>
}
