package dev.agentlib

import kotlin.time.Duration

/** What answers a run's turns: a [LocalModel], [PendingModel], [CloudModel] or [PlatformModel]. */
public abstract class ModelProvider internal constructor() {
    internal abstract fun register(callbacks: Callbacks): Fields
}

/** Picks one of a run's models for each turn. */
public class ModelRoute private constructor(internal val settings: Fields) {
    /** Tells the route a model's score in an evaluation, from 0 to 1. */
    public fun measured(provider: String, accuracy: Double): ModelRoute =
        ModelRoute(settings + ("measured" to settings.obj("measured") + (provider to accuracy)))

    /** Avoids a model whose score is lower than this, in place of 0.8. */
    public fun leastAccuracy(accuracy: Double): ModelRoute = ModelRoute(settings + ("least_accuracy" to accuracy))

    public companion object {
        /** Uses only models on the device. */
        public fun localOnly(): ModelRoute = of("local_only")

        /** Stays on the device, unless a turn would take longer than [budget] and the cloud is quicker. */
        public fun preferLocal(budget: Duration? = null): ModelRoute = of("prefer_local", budget)

        /** Uses the device only when the cloud cannot serve. */
        public fun preferCloud(): ModelRoute = of("prefer_cloud")

        /** Uses whichever should finish first. */
        public fun fastest(): ModelRoute = of("fastest")

        private fun of(policy: String, budget: Duration? = null) =
            ModelRoute(fields("policy" to policy, "budget_ms" to budget))
    }
}
