import Foundation

/// The app's own folder, or else one of this name that stays out of backups.
func folderPath(_ chosen: URL?, orDefault name: String) throws -> String {
    if let chosen = chosen { return chosen.path }
    // The system may empty Caches, which would lose runs.
    let files = FileManager.default
    let support = try files.url(
        for: .applicationSupportDirectory, in: .userDomainMask, appropriateFor: nil, create: true
    )
    var root = support.appendingPathComponent("agentlib", isDirectory: true)
    let folder = root.appendingPathComponent(name, isDirectory: true)
    try files.createDirectory(at: folder, withIntermediateDirectories: true)
    var values = URLResourceValues()
    values.isExcludedFromBackup = true
    try root.setResourceValues(values)
    return folder.path
}
