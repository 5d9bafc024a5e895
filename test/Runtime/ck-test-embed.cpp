// ck-test-embed CODE-OBJECT: the least that an application does to call a function on a GPU. It
// calls the first function twice on the bytes 1, 2, 3, and prints each first result.

#include "ck/CodeObject/CodeObject.h"
#include "ck/Runtime/DeviceCall.h"
#include "ck/Runtime/Hip.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace ck;

int main(int argc, char **argv) {
  llvm::ExitOnError check("error: ");
  auto file = check(errorOrToExpected(llvm::MemoryBuffer::getFile(argv[argc - 1])));
  CodeObject codeObject = check(CodeObject::parse(file->getBuffer()));
  Call call = check(bindCall(codeObject.plan()->functions.front(), {{.sizes = {3}}}));

  auto device = check(openHipDevice(codeObject.chipName()));
  auto module = check(device->load(file->getBuffer()));
  std::optional<Array> input = Array{call.buffers.front().type, {3}, {1, 2, 3}};
  auto onDevice = check(DeviceCall::create(*device, *module, call, input));
  for (int run = 0; run < 2; ++run) {
    check(onDevice->run());
    llvm::outs() << llvm::toHex(check(onDevice->read(call.outputs.front())).bytes) << "\n";
  }
}
