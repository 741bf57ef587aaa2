tempod_library(tempod_model model)
