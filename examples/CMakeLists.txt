add_executable(hello hello.c)
target_link_libraries(hello PRIVATE sharedtensor)

add_library(means MODULE means.c)
target_include_directories(means PRIVATE ${PROJECT_SOURCE_DIR}/include)

add_library(spirals MODULE spirals.c)
target_include_directories(spirals PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(spirals PRIVATE m)

add_library(abstract MODULE abstract.c)
target_include_directories(abstract PRIVATE ${PROJECT_SOURCE_DIR}/include)
