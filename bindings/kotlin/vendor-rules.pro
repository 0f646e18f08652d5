# An app has only the vendors' libraries that it uses.
-dontwarn com.google.mlkit.genai.**
-dontwarn com.google.mediapipe.**
-dontwarn com.google.ai.edge.litertlm.**
-dontwarn com.google.common.util.concurrent.ListenableFuture

# Their native code calls back by name, and MediaPipe's messages are read by reflection.
-keep class com.google.mediapipe.tasks.genai.** { *; }
-keep class com.google.ai.edge.litertlm.** { *; }
-dontwarn com.google.auto.value.**
-dontwarn com.google.protobuf.**
