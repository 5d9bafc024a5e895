#include "Handles.h"

#include "ck-c/Dialect.h"
#include "ck/Compiler/Source.h"
#include "ck/Dialect/CK.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/CAPI/Support.h"

using namespace ck;

static_assert(static_cast<Emit>(CkEmitIree) == Emit::Iree, "the two enumerations must agree");

static CompileOptions unwrap(const CkCompileOptions &options, bool offload = false) {
  return {textOf(options.target).str(),  textOf(options.config).str(),
          options.computeUnits,          options.explain,
          textOf(options.configs).str(), offload};
}

static Compiled &unwrap(CkCompiled compiled) { return *static_cast<Compiled *>(compiled.ptr); }

CkStatus ckCompile(const char *source, size_t bytes, CkCompileOptions options,
                   CkCompiled *compiled) {
  return handOver<Compiled>(
      compileSource({source, bytes}, "<source>", unwrap(options), static_cast<Emit>(options.emit)),
      compiled);
}

void ckCompiledDestroy(CkCompiled compiled) { delete static_cast<Compiled *>(compiled.ptr); }

const char *ckCompiledGetData(CkCompiled compiled) { return unwrap(compiled).bytes.c_str(); }

size_t ckCompiledGetSize(CkCompiled compiled) { return unwrap(compiled).bytes.size(); }

const char *ckCompiledGetMessages(CkCompiled compiled) { return unwrap(compiled).messages.c_str(); }

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(CK, ck, CKDialect) // NOLINT

void ckRegisterDialects(MlirDialectRegistry registry) { registerDialects(*unwrap(registry)); }

void ckRegisterPasses() { registerPasses(); }

void ckAddPipeline(MlirOpPassManager passes, CkCompileOptions options, bool offload) {
  addPipeline(*unwrap(passes), unwrap(options, offload));
}

MlirLogicalResult ckCompileModule(MlirModule module, CkCompileOptions options,
                                  MlirStringCallback callback, void *userData) {
  mlir::OwningOpRef<mlir::ModuleOp> copy = unwrap(module).clone();
  mlir::FailureOr<std::string> bytes =
      compile(*copy, unwrap(options), static_cast<Emit>(options.emit));
  if (succeeded(bytes))
    callback(wrap(llvm::StringRef(*bytes)), userData);
  return wrap(mlir::LogicalResult(bytes));
}
