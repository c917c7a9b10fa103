cmake_minimum_required(VERSION 3.25)
project(opencl_app LANGUAGES CXX)

set(LAMINA_URL "" CACHE STRING "Fetch Lamina from this git repository; if empty, use the installed package")
set(LAMINA_REVISION main CACHE STRING "The commit, tag or branch to fetch")

if(LAMINA_URL)
  include(FetchContent)
  set(LAMINA_KOKKOS OFF)
  FetchContent_Declare(lamina GIT_REPOSITORY ${LAMINA_URL} GIT_TAG ${LAMINA_REVISION})
  FetchContent_MakeAvailable(lamina)
else()
  find_package(lamina 0.1 REQUIRED COMPONENTS opencl)
endif()

add_executable(opencl_app main.cpp)
target_link_libraries(opencl_app PRIVATE lamina::opencl)
