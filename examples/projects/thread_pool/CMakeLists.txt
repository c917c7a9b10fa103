cmake_minimum_required(VERSION 3.25)
project(thread_pool LANGUAGES CXX)

find_package(Threads REQUIRED)
find_package(lamina 0.1 REQUIRED COMPONENTS kokkos)

add_executable(thread_pool main.cpp)
target_link_libraries(thread_pool PRIVATE lamina::kokkos Threads::Threads)
