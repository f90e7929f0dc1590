// Package kit holds what providers share, so that a cloud writes only what is its own.
//
// The way in is [New]. It makes a whole provider of a [Cloud], which lists, creates and deletes machines by name,
// classifies its errors and gives a [NodeSpec] for each group. The example shows one from start to end.
//
// A cloud that works another way, such as one that stores a target size for each group, implements
// provider.Provider itself from the parts that suit it:
//
//   - The whole loop of reads, with a ledger for each group: [Base] and [ReadGroups].
//   - Polling and caching: [Poller], [Cached], [Shelf] and [Semaphore].
//   - Reads that a policy may refuse, each with a warning of what is lost: [Optional] and [Read].
//   - Our writes laid over stale reads: [Writes] and [Overlay].
//   - A template node: [NodeSpec], [SizeToLeast], and from cluster-autoscaler's tags, [NodeTags].
//   - Prices: [Reader.GivenPrice] and [BlendPrice].
//   - A group's settings, from its tags: [ReadSettings] and [Reader.ReadOptions].
//   - What the nodes show without a call: [InferByName] and [FromNodes].
//   - Classes of error: [Fail], [FailureOf], [ReadFailure], [Classes] and [KindOfStatus].
//   - Ownership: [Identity], [CheckDrained] and [LiveNodes].
//
// Providers are tested in virtual time, where a goroutine that waits for a mutex stops the clock. So hold a Semaphore
// across a request, never a mutex, and make no timer or channel at package level.
package kit
