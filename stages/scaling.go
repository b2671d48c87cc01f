package stages

// DeferScaling gives a view of the dataset for a consumer that can scale batches itself, such as a GPU. Where a field's
// last ops are rescale or normalize of uint8 values, the view's batches hold those values, a quarter of the bytes, and
// the field's Scalings say what is left to do. The view shares the dataset's caches and measured values.
func (d *Dataset) DeferScaling() *Dataset {
	view := *d
	view.plan, view.viewOf = d.plan.DeferScaling(), d
	return &view
}
