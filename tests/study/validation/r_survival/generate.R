# Write two synthetic cohorts, and R's calibration on the first and validation on the second.
# Run `Rscript generate.R` in this directory.
library(survival)
set.seed(1)
horizon <- 12
simulate_cohort <- function(prefix, n, log_hazards) {
  score <- round(rnorm(n), 3)
  event_time <- 20 * rexp(n) / exp(0.8 * score + log_hazards)
  last_visit <- runif(n, 0, 40)
  data.frame(
    sample = paste0(prefix, seq_len(n)), score,
    months = ceiling(pmin(event_time, last_visit)), death = as.integer(event_time <= last_visit)
  )
}
site <- rep(0:1, 60)
training <- cbind(simulate_cohort("a", 120, 0.7 * site), site)
test <- simulate_cohort("b", 120, 0.2)
write.csv(training, "training.csv", row.names = FALSE, quote = FALSE)

# The calibration: a shrunken slope within sites, and Breslow's baseline with that slope fixed.
fit <- coxph(Surv(months, death) ~ score + strata(site), training)
slope <- unname(coef(fit) * (1 - (4 / fit$wald.test)^2))
fixed <- coxph(Surv(months, death) ~ score, training, ties = "breslow", init = slope, iter.max = 0)
predict_survival <- function(time) drop(summary(survfit(fixed, test), times = time)$surv)
for (time in c(0.5, horizon, 20.5)) test[[paste0("survival_at_", time)]] <- predict_survival(time)
write.csv(test, "test.csv", row.names = FALSE, quote = FALSE)

risk <- 1 - predict_survival(horizon)
has_event <- test$death == 1 & test$months <= horizon
# A patient who is censored at the horizon has outlived it.
is_known <- has_event | test$months >= horizon
weight <- rttright(Surv(ifelse(is_known & !has_event, horizon + 1, test$months), is_known) ~ 1)
log_odds <- qlogis(risk)
is_high <- test$score > median(training$score)
kaplan_meier_risk <- 1 - summary(survfit(Surv(months, death) ~ 1, test), times = horizon)$surv
groups <- summary(survfit(Surv(months, death) ~ is_high, test), times = horizon)
bin <- ceiling(3 * rank(risk[is_known], ties.method = "max") / sum(is_known))
known <- split(data.frame(risk, has_event, weight)[is_known, ], bin)
values <- c(
  predicted = sapply(known, function(rows) weighted.mean(rows$risk, rows$weight)),
  observed = sapply(known, function(rows) weighted.mean(rows$has_event, rows$weight)),
  slope = slope,
  c_index = concordance(Surv(months, death) ~ score, test, reverse = TRUE)$concordance,
  brier = weighted.mean((has_event - risk)^2, weight),
  brier_of_kaplan_meier = weighted.mean((has_event - kaplan_meier_risk)^2, weight),
  prevalence = kaplan_meier_risk,
  calibration_slope = coef(glm(has_event ~ log_odds, quasibinomial, weights = weight))[[2]],
  calibration_intercept = coef(glm(has_event ~ offset(log_odds), quasibinomial, weights = weight))[[1]],
  sensitivity = weighted.mean(is_high, weight * has_event),
  specificity = weighted.mean(!is_high, weight * !has_event),
  hazard_ratio = exp(coef(coxph(Surv(months, death) ~ scale(score), test)))[[1]],
  log_rank_p = survdiff(Surv(months, death) ~ is_high, test)$pvalue,
  survival_low = groups$surv[1],
  survival_high = groups$surv[2]
)
write.csv(data.frame(name = names(values), value = values), "values.csv", row.names = FALSE, quote = FALSE)
