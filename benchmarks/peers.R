# Times one peer on the values in a file, and prints its CPU seconds and its log-likelihood (or NA).
# Usage: Rscript peers.R PEER FILE
arguments <- commandArgs(trailingOnly = TRUE)
x <- scan(arguments[2], quiet = TRUE)

peers <- list(
  mixsqp = function() {
    likelihood <- outer(x, seq(min(x), max(x), length.out = 300), dnorm)
    sum(log(likelihood %*% mixsqp::mixsqp(likelihood, control = list(verbose = FALSE))$x))
  },
  ashr = function() ashr::ash(x, 1, mixcompdist = "normal", prior = "uniform", outputlevel = c("fitted_g", "loglik"))$loglik,
  deconvolveR = function() {
    deconvolveR::deconv(seq(floor(min(x)), ceiling(max(x)), 0.25), x, family = "Normal", deltaAt = 0, pDegree = 5)
    NA
  },
  locfdr = function() {
    locfdr::locfdr(x, plot = 0)
    NA
  },
  SimDesign = function() {
    SimDesign::runSimulation(
      SimDesign::createDesign(n = 100), replications = 5000, save = FALSE, verbose = FALSE,
      generate = function(condition, fixed_objects) rnorm(condition$n, 0.2),
      analyse = function(condition, dat, fixed_objects) {
        factor <- 1 - (condition$n - 2) / sum(dat^2)
        c(mle = sum((dat - 0.2)^2), js = sum((factor * dat - 0.2)^2), plus = sum((max(factor, 0) * dat - 0.2)^2))
      },
      summarise = function(condition, results, fixed_objects) colMeans(results)
    )
    NA
  }
)

peer <- function() suppressMessages(suppressWarnings(peers[[arguments[1]]]()))
invisible(loadNamespace(arguments[1]))
first <- system.time(value <- peer())[["elapsed"]]
count <- max(1, min(50, floor(0.5 / first)))
spent <- system.time(for (i in seq_len(count)) peer())
cat("\n", (spent[["user.self"]] + spent[["sys.self"]]) / count, sprintf("%.6f", value), "\n")
