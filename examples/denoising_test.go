package examples

import "path/filepath"

func removesNoise(j job) {
	const small = "vars={count: 512, size: 16}"
	// A correction that is held at 0 gives back the noisy picture, which shows that input and target differ by the noise.
	idle := j.run("idle", small, "train.epochs=1", "model.layers.2.conv2d.init=zeros", "model.layers.2.conv2d.trainable=false")
	if loss := j.metric(idle.Metrics, "val_loss"); !(loss > 0.039 && loss < 0.041) {
		j.Errorf("the noisy pictures score %.4f, want 0.04", loss)
	}
	if loss := j.metric(j.run("run", small).Metrics, "val_loss"); !(loss < 0.02) {
		j.Errorf("the denoised pictures score %.4f, want under half of the noise's 0.04", loss)
	}
	if pictures, _ := filepath.Glob(j.path("run", "denoised", "*.png")); len(pictures) != 8 {
		j.Errorf("got the pictures %q, want 8", pictures)
	}
}

// gainsFromTheNoisyPictures compares the mix with the clean pictures alone.
func gainsFromTheNoisyPictures(j job) {
	alone := j.metric(j.run("alone", "vars.weights=[1, 0]", "train.epochs=3").Metrics, "val_accuracy")
	j.wantAtLeast(j.run("mixed", "train.epochs=3").Metrics, "val_accuracy", alone+0.1)
}
