# install.R LIBRARY PACKAGE...: installs what is missing. install.packages() only warns when it
# fails, so the outcome is checked here.
options(warn = 1)
library_dir <- commandArgs(trailingOnly = TRUE)[1]
wanted <- commandArgs(trailingOnly = TRUE)[-1]

is_archive <- grepl("[.]tar[.]gz$", wanted)
packages <- ifelse(is_archive, sub("(_.*)?[.]tar[.]gz$", "", basename(wanted)), wanted)
missing <- function(names) names[!names %in% .packages(all.available = TRUE)]

if (nzchar(Sys.getenv("CRAN"))) {
  options(repos = c(CRAN = Sys.getenv("CRAN")))
} else if (!length(getOption("repos")) || "@CRAN@" %in% getOption("repos")) {
  chooseCRANmirror(ind = 1, local.only = TRUE)
}

if (length(missing(wanted[!is_archive]))) install.packages(missing(wanted[!is_archive]), library_dir)
if (any(is_archive)) {
  withCallingHandlers(install.packages(wanted[is_archive], library_dir, repos = NULL), warning = stop)
}
if (length(missing(packages))) stop("not installed: ", toString(missing(packages)), call. = FALSE)
