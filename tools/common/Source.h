// The checks that every tool makes of its input before MLIR's parser sees it.

#ifndef CK_TOOLS_COMMON_SOURCE_H
#define CK_TOOLS_COMMON_SOURCE_H

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

namespace ck {

/// MLIR's parser recurses at each bracket, and has no limit of its own.
inline constexpr int deepestNesting = 256;

/// The first bracket of `text` that opens past that depth, or null.
inline const char *findDeepBracket(llvm::StringRef text) {
  int depth = 0;
  while (!text.empty()) {
    if (text.consume_front("//")) {
      text = text.drop_until([](char c) { return c == '\n' || c == '\r'; });
    } else if (text.consume_front("\"")) {
      while (!text.empty() && !text.consume_front("\""))
        text = text.substr(text.front() == '\\' ? 2 : 1);
    } else if (!text.consume_front("->")) {
      if (llvm::StringRef("([{<").contains(text.front()) && ++depth > deepestNesting)
        return text.data();
      if (llvm::StringRef(")]}>").contains(text.front()) && depth > 0)
        --depth;
      text = text.drop_front();
    }
  }
  return nullptr;
}

/// `file` without its byte-order mark. Null, after an error message, if it nests too deeply.
inline std::unique_ptr<llvm::MemoryBuffer> prepareSource(std::unique_ptr<llvm::MemoryBuffer> file) {
  if (mlir::isBytecode(*file))
    return file;
  if (llvm::StringRef text = file->getBuffer(); text.consume_front("\xEF\xBB\xBF"))
    file = llvm::MemoryBuffer::getMemBufferCopy(text, file->getBufferIdentifier());
  const char *bracket = findDeepBracket(file->getBuffer());
  if (!bracket)
    return file;
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(file), llvm::SMLoc());
  sources.PrintMessage(llvm::SMLoc::getFromPointer(bracket), llvm::SourceMgr::DK_Error,
                       "brackets nest past the limit of " + llvm::Twine(deepestNesting));
  return nullptr;
}

} // namespace ck

#endif // CK_TOOLS_COMMON_SOURCE_H
