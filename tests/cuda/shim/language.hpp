/* As much of CUDA C++ as the kernels use, for a plain C++ compiler. Include it before them. */
#ifndef TESTS_CUDA_SHIM_LANGUAGE_HPP
#define TESTS_CUDA_SHIM_LANGUAGE_HPP

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "tests/cuda/shim/blocks.hpp"

#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)

using std::max;
using std::min;

struct alignas(16) float4 {
    float x, y, z, w;
};

struct alignas(16) uint4 {
    uint32_t x, y, z, w;
};

inline void __syncthreads()
{
    shim::wait_for(shim::barrier::block);
}

inline void __syncwarp()
{
    shim::wait_for(shim::barrier::warp);
}

template <class T> T __shfl_xor_sync(unsigned lanes, T mine, int flipped)
{
    static_assert(sizeof(T) == sizeof(uint32_t));
    uint32_t bits;
    std::memcpy(&bits, &mine, sizeof bits);
    bits = shim::swap_in_warp(lanes, bits, threadIdx.x ^ (unsigned)flipped);
    std::memcpy(&mine, &bits, sizeof bits);
    return mine;
}

inline int __popc(unsigned x)
{
    return __builtin_popcount(x);
}

inline int __ffs(int x)
{
    return __builtin_ffs(x);
}

inline void atomicOr(uint32_t *word, uint32_t bits)
{
    *word |= bits;
}

/* Each type has an allocation of its own, so that AddressSanitizer sees its ends. */
template <class T> T &shared_memory()
{
    static T *room = static_cast<T *>(shim::new_shared(sizeof(T)));
    return *room;
}

#endif
