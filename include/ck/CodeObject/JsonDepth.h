// A check of JSON that comes from a file.

#ifndef CK_CODEOBJECT_JSONDEPTH_H
#define CK_CODEOBJECT_JSONDEPTH_H

#include "llvm/ADT/StringRef.h"

namespace ck {

/// LLVM's JSON parser recurses without a limit, so the depth is bounded beforehand.
inline bool nestsTooDeeply(llvm::StringRef json) {
  constexpr int maxDepth = 32;
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < json.size() && depth <= maxDepth; ++i) {
    char c = json[i];
    if (c == '"')
      inString = !inString;
    else if (inString)
      i += c == '\\';
    else
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  return depth > maxDepth;
}

} // namespace ck

#endif // CK_CODEOBJECT_JSONDEPTH_H
