// Lets loops over lanes use the host's widest vectors, in a build that runs on any host.

#ifndef CK_LIB_SIMULATOR_VECTORIZED_H
#define CK_LIB_SIMULATOR_VECTORIZED_H

/// Compiles a function once more for each wider vector unit, to be chosen at load time. Keep
/// such a function to plain loops: clang 22 fails to emit constructors that only its clones call.
#if defined(__x86_64__) && defined(__ELF__)
#define CK_VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define CK_VECTORIZED
#endif

#endif // CK_LIB_SIMULATOR_VECTORIZED_H
