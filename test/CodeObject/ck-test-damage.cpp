// ck-test-damage CODE-OBJECT: describes its kernels, then reads it again with each byte damaged in
// turn and cut short at each length. Whatever is accepted must still keep the reader's promises.

#include "ck/CodeObject/CodeObject.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

int main(int argc, char **argv) {
  ExitOnError check("error: ");
  auto file = check(errorOrToExpected(MemoryBuffer::getFile(argv[argc - 1])));
  std::string bytes = file->getBuffer().str();
  ck::CodeObject intact = check(ck::CodeObject::parse(bytes));
  for (const ck::Kernel &kernel : intact.kernels())
    outs() << formatv("{0} on {1}: {2} bytes of code, {3} registers, second argument {4} at {5}\n",
                      kernel.name, intact.chipName(), kernel.codeBytes, kernel.vectorRegisters,
                      kernel.arguments[1].kind, kernel.arguments[1].offset);

  unsigned refused = 0, unsound = 0;
  auto read = [&](StringRef damaged) {
    std::optional<ck::CodeObject> object = expectedToOptional(ck::CodeObject::parse(damaged));
    refused += !object;
    for (const ck::Kernel &kernel : object ? object->kernels() : ArrayRef<ck::Kernel>())
      unsound += kernel.entryAddress + kernel.codeBytes > object->image().size();
  };
  for (auto [index, byte] : enumerate(bytes)) {
    read(StringRef(bytes).take_front(index));
    char original = byte;
    for (int damaged : {0, 0x81, 0xff, original ^ 1}) {
      byte = static_cast<char>(damaged);
      read(bytes);
    }
    byte = original;
  }
  outs() << formatv("{0} refused, {1} unsound\n", refused, unsound);
}
