cmake_minimum_required(VERSION 3.25)
project(kokkos_simulation LANGUAGES CXX)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED)
find_package(lamina 0.1 REQUIRED COMPONENTS kokkos)

add_executable(kokkos_simulation main.cpp)
target_link_libraries(kokkos_simulation PRIVATE lamina::kokkos MPI::MPI_CXX)
