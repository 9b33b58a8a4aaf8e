# A start-up profile that captures plots as files named ORDER_WIDTH_HEIGHT_DPI.FORMAT.
# The default device draws straight into that directory, and what a program draws on a device of its
# own is copied there when the device closes. Nothing is left in the global environment.
local({
  directory <- Sys.getenv("LLM_SANDBOX_PLOTS")
  formats <- c(png = "png", jpg = "jpeg", jpeg = "jpeg", svg = "svg", pdf = "pdf")
  copy_count <- 0
  ggplots <- list()   # each: the plot, and the copies made of it
  drawn_on <- list()  # by file: the index of its only ggplot, 0 for a repeat, NA for several

  stamp <- function() sprintf("%020.0f", as.numeric(Sys.time()) * 1e6)

  innermost_frame <- function(pattern) {
    names <- vapply(sys.calls(), function(call) deparse(call[[1]])[1], "")
    if (any(grepl(pattern, names))) sys.frame(max(grep(pattern, names)))
  }

  file_of <- function(device) {
    devices <- get(".Devices", baseenv())
    path <- if (device <= length(devices)) attr(devices[[device]], "filepath")
    # The devices of ragg and svglite, which ggsave() prefers, do not tell.
    saving <- if (is.null(path)) innermost_frame("^(ggplot2::)?ggsave$")
    if (is.null(saving)) path else saving$filename
  }

  open_default_device <- function(...) {
    dir.create(directory, showWarnings = FALSE, recursive = TRUE)
    name <- file.path(directory, paste0(stamp(), "-%05d_0_0_100.png"))
    grDevices::png(name, width = 800, height = 600, res = 100)
  }

  # Sorts after the page that the default device is on, and before its next.
  name_for_copy <- function(format) {
    earlier <- sort(c("0", list.files(directory)), method = "radix")
    copy_count <<- copy_count + 1
    order <- sub("[a_].*", "", earlier[length(earlier)])
    file.path(directory, sprintf("%sa%05d_0_0_0.%s", order, copy_count, format))
  }

  pages_of <- function(path) {
    if (!grepl("%[0-9]*d", path)) return(path[file.exists(path)])
    pages <- character()
    while (file.exists(page <- sprintf(path, length(pages) + 1L))) pages <- c(pages, page)
    pages
  }

  copy_saved <- function(path) {
    format <- formats[tolower(sub(".*[.]", "", path))]
    index <- drawn_on[[path]]
    drawn_on[[path]] <<- NULL
    if (is.na(format) || startsWith(path, directory) || identical(index, 0L)) return()
    dir.create(directory, showWarnings = FALSE, recursive = TRUE)
    for (page in pages_of(path.expand(path))) {
      copy <- name_for_copy(format)
      file.copy(page, copy)
      if (!is.null(index) && !is.na(index)) ggplots[[index]]$copies <<- copy
    }
  }

  # A ggplot that is both printed and saved is one figure.
  note_ggplot <- function() {
    path <- file_of(grDevices::dev.cur())
    plot <- innermost_frame("^print[.].*ggplot")$x
    if (is.null(path) || is.null(plot)) return()
    index <- Position(function(seen) identical(seen$plot, plot), ggplots, nomatch = 0L)
    if (index == 0L) ggplots[[length(ggplots) + 1L]] <<- list(plot = plot)
    if (startsWith(path, directory)) {
      if (index > 0L) unlink(ggplots[[index]]$copies)
    } else {
      first <- if (index > 0L) 0L else length(ggplots)
      drawn_on[[path]] <<- if (is.null(drawn_on[[path]])) first else NA
    }
  }

  patch_dev_off <- function(...) {
    namespace <- asNamespace("grDevices")
    close_device <- namespace$dev.off
    unlockBinding("dev.off", namespace)
    namespace$dev.off <- function(which = grDevices::dev.cur()) {
      path <- file_of(which)
      current <- close_device(which)
      if (!is.null(path)) copy_saved(path)
      current
    }
    lockBinding("dev.off", namespace)
  }

  options(device = open_default_device)
  setHook("grid.newpage", note_ggplot)
  setHook(packageEvent("grDevices", "onLoad"), patch_dev_off)
  invisible(reg.finalizer(baseenv(), function(...) grDevices::graphics.off(), onexit = TRUE))
})

# This file has taken the place of the user's own profile.
invisible(lapply(utils::head(Filter(file.exists, c(".Rprofile", "~/.Rprofile")), 1), source))
