# Each public header compiles alone, with only the dependency of its own component.
file(GLOB core_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
     ${PROJECT_SOURCE_DIR}/include/lamina/*.hpp ${PROJECT_SOURCE_DIR}/include/lamina/layers/*.hpp)
file(GLOB emitter_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/emitters
     ${PROJECT_SOURCE_DIR}/emitters/lamina/*.hpp)

# All but these also give the language.
set(parts_of_other_headers lamina/layers/axis.hpp)

set(everything "")
set(libraries "")
foreach(header IN LISTS core_headers emitter_headers ITEMS lamina/opencl/source.hpp)
  set(library lamina::core)
  if(header MATCHES "^lamina/(kokkos|opencl)\\.hpp$")
    set(library lamina::${CMAKE_MATCH_1})
  endif()
  if(NOT TARGET ${library})
    continue()
  endif()
  string(APPEND everything "#include <${header}>\n")
  list(APPEND libraries ${library})
  if(NOT LAMINA_SANITIZE)
    string(MAKE_C_IDENTIFIER "alone_${header}" name)
    set(content "#include <${header}>\n")
    if(NOT header IN_LIST parts_of_other_headers)
      string(APPEND content "#include \"${CMAKE_CURRENT_SOURCE_DIR}/uses_the_language.hpp\"\n")
    endif()
    file(CONFIGURE OUTPUT ${name}.cpp CONTENT "${content}")
    add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
    target_link_libraries(${name} PRIVATE ${library})
  endif()
endforeach()

# Two files that include everything link together: no header defines a function that is not inline.
file(CONFIGURE OUTPUT first.cpp CONTENT "${everything}int main() {}\n")
file(CONFIGURE OUTPUT second.cpp CONTENT "${everything}")
add_executable(two_objects ${CMAKE_CURRENT_BINARY_DIR}/first.cpp ${CMAKE_CURRENT_BINARY_DIR}/second.cpp)
target_link_libraries(two_objects PRIVATE ${libraries})
