// Code objects for several chips in one file, as Clang's offload bundler writes it.

#ifndef CK_CODEOBJECT_BUNDLE_H
#define CK_CODEOBJECT_BUNDLE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace ck {

struct BundleMember {
  /// Such as "gfx942", without feature suffixes.
  std::string chip;
  llvm::StringRef codeObject;
};

/// Whether `file` starts as a code object or a bundle does.
bool isCompiled(llvm::StringRef file);

std::string writeBundle(llvm::ArrayRef<BundleMember> members);

/// At least one member, each pointing into `file`. A bare code object is its own only member.
llvm::Expected<std::vector<BundleMember>> readBundle(llvm::StringRef file);

/// Such as "gfx942,gfx1201".
std::string chipsOf(llvm::ArrayRef<BundleMember> members);

/// Fails with a message that names the chips that there are.
llvm::Expected<llvm::StringRef> findMember(llvm::ArrayRef<BundleMember> members,
                                           llvm::StringRef chip);

} // namespace ck

#endif // CK_CODEOBJECT_BUNDLE_H
