#pragma once

// The one definition of the instruction sets. LAMINA_SIMD_* picks the vector code, and LAMINA_ISA names the
// inline namespace of all code that runs on the host. Files built for different sets then share no symbol,
// so the linker cannot hand one of them the other's code.
#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__) && \
    defined(__FMA__) && defined(__F16C__)
#define LAMINA_SIMD_AVX512 1
#if defined(__AVX512VNNI__) && defined(__AVX512VBMI__) && defined(__AVX512BF16__)
#define LAMINA_SIMD_BFLOAT16 1
#if defined(__AMX_TILE__) && defined(__AMX_INT8__) && defined(__AMX_BF16__) && defined(__linux__)
#define LAMINA_SIMD_AMX 1
#define LAMINA_ISA avx512_amx
#else
#define LAMINA_ISA avx512_bf16
#endif
#elif defined(__AVX512VNNI__) && defined(__AVX512VBMI__)
#define LAMINA_ISA avx512_vnni_vbmi
#elif defined(__AVX512VBMI__)
#define LAMINA_ISA avx512_vbmi
#elif defined(__AVX512VNNI__)
#define LAMINA_ISA avx512_vnni
#else
#define LAMINA_ISA avx512
#endif
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define LAMINA_SIMD_AVX2 1
// The compiler may use a part of AVX-512 by itself, even though Lamina's vectors do not.
#if defined(__AVX512F__) && defined(__AVXVNNI__)
#define LAMINA_ISA avx2_vnni_avx512f
#elif defined(__AVX512F__)
#define LAMINA_ISA avx2_avx512f
#elif defined(__AVXVNNI__)
#define LAMINA_ISA avx2_vnni
#else
#define LAMINA_ISA avx2
#endif
#elif defined(__AVX512F__)
#define LAMINA_ISA baseline_avx512f
#elif defined(__AVX2__) && defined(__FMA__)
#define LAMINA_ISA baseline_avx2_fma
#elif defined(__AVX2__)
#define LAMINA_ISA baseline_avx2
#elif defined(__AVX__)
#define LAMINA_ISA baseline_avx
#elif defined(__SSE4_1__)
#define LAMINA_ISA baseline_sse4
#elif defined(__aarch64__) && defined(__ARM_NEON)
#define LAMINA_SIMD_NEON 1
#if defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_MATMUL_INT8)
#define LAMINA_SIMD_I8MM 1
#define LAMINA_ISA neon_i8mm
#elif defined(__ARM_FEATURE_DOTPROD)
#define LAMINA_ISA neon_dot
#else
#define LAMINA_ISA neon
#endif
#else
#define LAMINA_ISA baseline
#endif

// nvcc hands `#pragma GCC unroll` on to the host's compiler, but would warn of each.
#if defined(__NVCC__)
#pragma nv_diag_suppress 1675
#endif

#if defined(__FAST_MATH__)
#error "Lamina cannot keep its numeric contract under -ffast-math: build this file without that flag"
#elif defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "Lamina cannot keep its numeric contract under -ffinite-math-only: build this file without that flag"
#elif defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error "Lamina cannot keep its numeric contract under -fassociative-math or -freciprocal-math"
#endif
