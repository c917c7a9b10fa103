# A toolchain file for 64-bit Arm, with Debian's g++-aarch64-linux-gnu.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

# Boost's headers suit any processor, but Debian keeps their package among the build machine's libraries.
file(GLOB boost_packages /usr/lib/*/cmake/Boost-*)
list(APPEND CMAKE_PREFIX_PATH ${boost_packages})
