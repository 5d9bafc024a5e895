// alpha * a * b, for any number of rows and any depth.

func.func @scaled_product(%a: tensor<?x?xf32>, %b: tensor<?x2xf32>, %alpha: f32) -> tensor<?x2xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %a, %c0 : tensor<?x?xf32>
  %empty = tensor.empty(%rows) : tensor<?x2xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x2xf32>) -> tensor<?x2xf32>
  %product = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x2xf32>)
      outs(%start : tensor<?x2xf32>) -> tensor<?x2xf32>
  %scale = tensor.splat %alpha[%rows] : tensor<?x2xf32>
  %result = arith.mulf %product, %scale : tensor<?x2xf32>
  return %result : tensor<?x2xf32>
}
